"""The process table, and the decisions made from it: who matches, what is a job, what is protected."""
