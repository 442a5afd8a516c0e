from inspect import getdoc

from conceptgrid.engine.resources import Requests

SET_ASIDE = study.plan.set_aside.output


rule set_aside:
    input:
        lambda wildcards: study.inputs.if_any_stale(),
    output:
        touch(SET_ASIDE),
    log:
        f"results/logs/set_aside/{study.plan.set_aside.stem}.log",
    # First of all, so that a run that fails leaves no table that passes for this config's.
    priority: 1
    localrule: True
    conda:
        ENVIRONMENT
    params:
        job=study.untracked(study.plan.set_aside),
    message:
        "Setting aside the reports that are not this config's"
    script:
        SCRIPT


# A rule for each table, figure and page that the study has, named as its class says.
for each in study.plan.reports:

    rule:
        name:
            each.RULE
        input:
            study.inputs.of(each, each.needs),
            SET_ASIDE if each.RULE in study.inputs.stale_reports else ancient(SET_ASIDE),
        output:
            # With `update`, Snakemake deletes no file first: the user may have changed it.
            [
                report(update(path), caption="../report/caption.rst", category=each.CATEGORY)
                for path in each.targets
                if path.suffix in (".tsv", ".png")
            ],
            [update(path) for path in each.targets if path.suffix not in (".tsv", ".png")],
        log:
            f"results/logs/{each.RULE}/{each.stem}.log",
        conda:
            ENVIRONMENT
        resources:
            **Requests(study.plan.config.compute, lambda _, each=each: each.cost).resources,
        params:
            job=study.untracked(each),
            caption=getdoc(each),
        message:
            f"Writing {each.files[0]}"
        script:
            SCRIPT

    # Its folders are no outputs of Snakemake's, yet can be asked for by their paths.
    for name in (f"{folder}{end}" for folder in each.folders for end in ("", "/")):

        rule:
            name:
                name
            input:
                each.output,
