"""The processes of a run: the script of each job, the import server, and which runs are alive."""
