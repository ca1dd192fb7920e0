# The one-machine cluster that `make hadoop-up` starts:
#   mrtools wordcount input output -c configs/sandbox.yaml
runners:
  hadoop:
    hadoop_bin: ../.hadoop/bin/hadoop   # relative to this file's directory
