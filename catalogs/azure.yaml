# Azure Data Lake Storage, with the definitions in a local SQLite file.
warehouse: abfss://lake@account.dfs.core.windows.net/warehouse
metastore:
  path: ../warehouse/azure.sqlite
storage:
  azure_storage_account_key: ${AZURE_STORAGE_KEY}
