# Tables and a SQLite metastore in one directory. A relative path starts at this file's directory.
warehouse: ../warehouse
