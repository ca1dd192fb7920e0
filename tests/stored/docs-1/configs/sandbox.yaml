# The one-machine cluster that `make hadoop-up` starts:
#   mrtools wordcount input output -c configs/sandbox.yaml
runners:
  hadoop:
    hadoop_bin: ../.hadoop/bin/hadoop   # from this file's folder
