"""Local, HDFS and S3 storage, and the atomic commit of a result."""
