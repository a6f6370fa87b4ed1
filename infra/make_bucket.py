"""Makes the bucket `llmevalrec` on the S3 server that the AWS_* variables name, unless it is there."""

import boto3

s3 = boto3.client("s3")
if all(bucket["Name"] != "llmevalrec" for bucket in s3.list_buckets()["Buckets"]):
    s3.create_bucket(Bucket="llmevalrec")
