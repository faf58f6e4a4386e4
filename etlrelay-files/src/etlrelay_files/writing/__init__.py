"""The sink `file` in flows: staging a file or a folder, and the state that is kept beside it."""
