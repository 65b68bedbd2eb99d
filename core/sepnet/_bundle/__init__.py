"""The folder that training writes and everything else reads."""
