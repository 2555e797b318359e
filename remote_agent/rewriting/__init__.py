"""Work that reads whole runs to make something of them: repair, todo and digests. Runs in the samples worker."""
