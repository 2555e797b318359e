"""The half of andon that runs on the laptop. Its public interface is the command line, not these modules."""
