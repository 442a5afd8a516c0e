use rule job as kmeans with:
    output:
        "results/clusterings/{method}/<cell>.parquet",
    pathvars:
        step="kmeans",
        cell="{model}-layer{layer}-{method}-k{k}-{key}",
    localrule: study.is_light("kmeans")
    message:
        "Clustering {wildcards.model}, layer {wildcards.layer}: K = {wildcards.k}"


use rule job as kmeans_restart with:
    output:
        "results/clusterings/restarts/<cell>.parquet",
    pathvars:
        step="kmeans_restart",
        cell="{model}-layer{layer}-{method}-k{k}-restart{restart}-{key}",
    localrule: study.is_light("kmeans_restart")
    message:
        "Clustering {wildcards.model}, layer {wildcards.layer}: restart {wildcards.restart}"


use rule job as dendrogram with:
    output:
        "results/dendrograms/<cell>.npz",
    pathvars:
        step="dendrogram",
        cell="{model}-layer{layer}-{method}-{key}",
    localrule: study.is_light("dendrogram")
    message:
        "Clustering {wildcards.model}, layer {wildcards.layer}: {wildcards.method}"


use rule job as cut with:
    output:
        "results/clusterings/cuts/<cell>.parquet",
    pathvars:
        step="cut",
        cell="{model}-layer{layer}-{method}-k{k}-{key}",
    localrule: study.is_light("cut")
    message:
        "Cutting {wildcards.model}, layer {wildcards.layer}: {wildcards.method}"


use rule job as sae with:
    output:
        multiext("results/autoencoders/<cell>", ".parquet", ".safetensors"),
    pathvars:
        step="sae",
        cell="{model}-layer{layer}-sae-k{k}-{key}",
    localrule: study.is_light("sae")
    message:
        "Autoencoding {wildcards.model}, layer {wildcards.layer}: {wildcards.k} latents"


use rule job as user_method with:
    output:
        multiext("results/clusterings/users/<cell>", ".parquet", ".safetensors"),
    pathvars:
        step="user_method",
        cell="{model}-layer{layer}-custom-k{k}-{key}",
    message:
        "Fitting your own method to {wildcards.model}, layer {wildcards.layer}"


use rule job as align with:
    output:
        directory("results/alignments/<cell>"),
    pathvars:
        step="align",
        cell="{model}-layer{layer}-{method}-k{k}-{key}",
    localrule: study.is_light("align")
    message:
        "Aligning {wildcards.model}, layer {wildcards.layer}: {wildcards.method}"


use rule job as profile with:
    output:
        directory("results/profiles/<cell>"),
    pathvars:
        step="profile",
        cell="{model}-layer{layer}-{method}-k{k}-{key}",
    localrule: study.is_light("profile")
    message:
        "Describing {wildcards.model}, layer {wildcards.layer}: {wildcards.method}"


use rule job as score with:
    output:
        "results/scores/concepts/<cell>.json",
    pathvars:
        step="score",
        cell="{model}-layer{layer}-{method}-k{k}-{key}",
    localrule: study.is_light("score")
    message:
        "Scoring {wildcards.model}, layer {wildcards.layer}: {wildcards.method}"


use rule job as baselines with:
    output:
        "results/scores/baselines/<cell>.json",
    pathvars:
        step="baselines",
        cell="{model}-layer{layer}-{key}",
    localrule: study.is_light("baselines")
    message:
        "Scoring {wildcards.model}, layer {wildcards.layer}: baselines"


use rule job as loss with:
    output:
        "results/scores/losses/<cell>.json",
    pathvars:
        step="loss",
        cell="{model}-layer{layer}-{key}",
    message:
        "Rebuilding the states of {wildcards.model}, layer {wildcards.layer}"


use rule job as reliance with:
    output:
        "results/probes/reliance/<cell>.json",
    pathvars:
        step="reliance",
        cell="{model}-layer{layer}-{method}-k{k}-{key}",
    message:
        "Finding what probes rely on in {wildcards.model}, layer {wildcards.layer}"
