# Google Cloud Storage, with Google's application default credentials.
warehouse: gs://lake/warehouse
metastore:
  type: thrift
  uri: thrift://metastore.example.com:9083
