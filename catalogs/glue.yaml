# Athena's tables. Credentials come from AWS's usual chain: environment, profile, SSO or role.
warehouse: s3://lake/warehouse
dialect: trino
metastore:
  type: glue
  region: eu-west-1
