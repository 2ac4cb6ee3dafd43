# A Hive Metastore, with files in MinIO or another store that speaks S3.
warehouse: s3a://lake/warehouse
metastore:
  type: thrift
  uri: thrift://localhost:9083
storage:
  aws_endpoint: http://localhost:9000
  aws_region: us-east-1
  aws_access_key_id: ${MINIO_KEY}
  aws_secret_access_key: ${MINIO_SECRET}
