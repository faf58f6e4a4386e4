"""The storage `s3`. It is built on botocore, since Arrow cannot hold an upload back."""
