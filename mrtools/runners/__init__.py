"""The runners, which execute a plan. They only move bytes and start tasks."""

# Imported on first use, as boto3 alone takes longer to import than a small job takes to run.
RUNNER_CLASSES = {
    "inline": "mrtools.runners.local.inline:InlineRunner",
    "local": "mrtools.runners.local.parallel:LocalRunner",
    "hadoop": "mrtools.runners.hadoop.runner:HadoopRunner",
    "emr": "mrtools.runners.emr.runner:EmrRunner",
}
