from snakemake.utils import min_version

from conceptgrid.study.snakefile.study import Study

min_version("9.27")

study = Study(workflow, config)


envvars:
    *study.variables,


report: "workflow/report/workflow.rst"


rule all:
    input:
        study.inputs.of_study(),
    message:
        "The study is complete"


include: "workflow/rules/common.smk"
include: "workflow/rules/activations.smk"
include: "workflow/rules/concepts.smk"
include: "workflow/rules/index.smk"
include: "workflow/rules/differences.smk"
include: "workflow/rules/probes.smk"
include: "workflow/rules/word_probes.smk"
include: "workflow/rules/interventions.smk"
include: "workflow/rules/reports.smk"


study.place_small_jobs()
study.fork_local_jobs(SCRIPT)
study.check_targets()


onstart:
    study.start()


onsuccess:
    study.succeed()


onerror:
    study.fail()
