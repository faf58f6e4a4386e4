"""A bucket, through a client of the tests' own."""

import uuid

from botocore.session import Session

from tests.support.servers import S3_KEYS


def settings(endpoint):
    """Variables under which nothing but `endpoint` is ever asked."""
    return S3_KEYS | {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


class Bucket:
    def __init__(self):
        self.name, self.client = f"b{uuid.uuid4().hex[:12]}", Session().create_client("s3")
        self.url = f"s3://{self.name}"
        self.client.create_bucket(Bucket=self.name)

    def put(self, key, data):
        self.client.put_object(Bucket=self.name, Key=key, Body=data)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def keys(self):
        found = self.client.list_objects_v2(Bucket=self.name).get("Contents", ())
        return [one["Key"] for one in found]

    def uploads(self, key):
        return self.client.list_multipart_uploads(Bucket=self.name, Prefix=key).get("Uploads", [])
