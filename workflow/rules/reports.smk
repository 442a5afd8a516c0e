from inspect import getdoc

from conceptgrid.engine.resources import Needs

SET_ASIDE = study.plan.set_aside.output


rule set_aside:
    input:
        study.due.news(),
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
        job=study.fixed(study.plan.set_aside),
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
            study.due.inputs(each),
            SET_ASIDE if study.due.is_stale(each) else ancient(SET_ASIDE),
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
        localrule: study.is_light(each.RULE)
        conda:
            ENVIRONMENT
        resources:
            **Needs(study.plan.config.compute, lambda _, each=each: each.cost).resources,
        params:
            job=study.fixed(each),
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
