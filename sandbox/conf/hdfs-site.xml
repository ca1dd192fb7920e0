<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <property><name>dfs.namenode.rpc-address</name><value>127.0.0.1:19000</value></property>
  <property><name>dfs.namenode.http-address</name><value>127.0.0.1:19001</value></property>
  <property><name>dfs.datanode.hostname</name><value>127.0.0.1</value></property>
  <property><name>dfs.datanode.address</name><value>127.0.0.1:19002</value></property>
  <property><name>dfs.datanode.ipc.address</name><value>127.0.0.1:19003</value></property>
  <property><name>dfs.datanode.http.address</name><value>127.0.0.1:19004</value></property>

  <!-- There is one DataNode, so no other to copy to or wait for. -->
  <property><name>dfs.replication</name><value>1</value></property>
  <property><name>dfs.namenode.safemode.extension</name><value>0</value></property>

  <!-- Closing a file sleeps 400 ms if the DataNode has not reported. Retry sooner and more often. -->
  <property>
    <name>dfs.client.block.write.locateFollowingBlock.initial.delay.ms</name>
    <value>5</value>
  </property>
  <property>
    <name>dfs.client.block.write.locateFollowingBlock.retries</name>
    <value>12</value>
  </property>
</configuration>
