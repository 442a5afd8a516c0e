from snakemake.utils import min_version

from conceptgrid.study.workflow import download, plan_workflow, report_failure, report_success

min_version("9.27")

plan = plan_workflow(workflow, config)


report: "workflow/report/workflow.rst"


rule all:
    input:
        plan.targets,
        plan.kept,
    message:
        "The study is complete"


include: "workflow/rules/corpora.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/clusterings.smk"
include: "workflow/rules/probes.smk"
include: "workflow/rules/reports.smk"
include: "workflow/rules/explorer.smk"


onstart:
    download(plan.downloads)


onsuccess:
    report_success(workflow, plan)


onerror:
    report_failure()
