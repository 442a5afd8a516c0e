from inspect import getdoc

from conceptgrid.engine.resources import Needs

# A rule for each table, figure and page that the study has, named as its class says.
for each in study.plan.reports:

    rule:
        name:
            each.RULE
        input:
            study.inputs(each),
        output:
            [
                report(path, caption="../report/caption.rst", category=each.CATEGORY)
                for path in each.outputs
                if path.suffix in (".tsv", ".png")
            ],
            [path for path in each.outputs if path.suffix not in (".tsv", ".png", "")],
            directory([path for path in each.outputs if not path.suffix]),
        log:
            f"results/logs/{each.RULE}/{each.stem}.log",
        localrule: study.is_light(each.RULE)
        conda:
            ENVIRONMENT
        resources:
            **Needs(study.plan.config.compute, lambda _, each=each: each.cost).resources,
        params:
            job=study.fixed(each),
            key=each.key,
            caption=getdoc(each),
        message:
            f"Writing {each.files[0]}"
        script:
            SCRIPT
