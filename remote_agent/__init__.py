"""The half of andon that runs on a host: Python 3.8 or later, shipped as source into memory."""
