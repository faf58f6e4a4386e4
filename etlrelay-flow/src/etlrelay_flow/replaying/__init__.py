"""Sending the rows of a rejects dataset through their flow again."""
