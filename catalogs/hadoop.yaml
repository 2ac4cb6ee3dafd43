# A Hadoop cluster with Kerberos. Run kinit first. HDFS also reads the files in $HADOOP_CONF_DIR.
warehouse: hdfs://namenode.example.com:8020/user/hive/warehouse
metastore:
  type: thrift
  uri: thrift://ms1.example.com:9083,thrift://ms2.example.com:9083
  authentication: kerberos
  principal: hive/_HOST@EXAMPLE.COM
