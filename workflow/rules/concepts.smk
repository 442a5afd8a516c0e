use rule job as kmeans with:
    input:
        unpack(study.reads("activations", "words", "restarts")),
    output:
        "results/clusterings/{method}/<cell>.parquet",
    pathvars:
        step="kmeans",
        cell="{model}-layer{layer}-{method}-k{k}-{key}",
    message:
        "Clustering {wildcards.model}, layer {wildcards.layer}: K = {wildcards.k}"


use rule job as kmeans_restart with:
    input:
        unpack(study.reads("activations", "words")),
    output:
        "results/clusterings/restarts/<cell>.parquet",
    pathvars:
        step="kmeans_restart",
        cell="{model}-layer{layer}-{method}-k{k}-restart{restart}-{key}",
    message:
        "Clustering {wildcards.model}, layer {wildcards.layer}: restart {wildcards.restart}"


use rule job as dendrogram with:
    input:
        unpack(study.reads("activations", "words")),
    output:
        "results/dendrograms/<cell>.npz",
    pathvars:
        step="dendrogram",
        cell="{model}-layer{layer}-{method}-{key}",
    message:
        "Clustering {wildcards.model}, layer {wildcards.layer}: {wildcards.method}"


use rule job as cut with:
    input:
        unpack(study.reads("dendrogram", "words")),
    output:
        "results/clusterings/cuts/<cell>.parquet",
    pathvars:
        step="cut",
        cell="{model}-layer{layer}-{method}-k{k}-{key}",
    message:
        "Cutting {wildcards.model}, layer {wildcards.layer}: {wildcards.method}"


use rule job as training_text with:
    input:
        unpack(study.reads("model", "words", "held_out")),
    output:
        "results/autoencoders/texts/<cell>.parquet",
    pathvars:
        step="training_text",
        cell="{model}-{key}",
    message:
        "Tokenising a shard for the autoencoders of {wildcards.model}"


use rule job as sae with:
    input:
        unpack(study.reads("activations", "words", "model", "training_text")),
    output:
        multiext("results/autoencoders/<cell>", ".parquet", ".safetensors"),
    pathvars:
        step="sae",
        cell="{model}-layer{layer}-sae-k{k}-{key}",
    message:
        "Autoencoding {wildcards.model}, layer {wildcards.layer}: {wildcards.k} latents"


use rule job as user_method with:
    input:
        unpack(study.reads("activations", "words")),
    output:
        multiext("results/clusterings/users/<cell>", ".parquet", ".safetensors"),
    pathvars:
        step="user_method",
        cell="{model}-layer{layer}-custom-k{k}-{key}",
    message:
        "Fitting your own method to {wildcards.model}, layer {wildcards.layer}"


use rule job as align with:
    input:
        unpack(study.reads("clustering", "words", "activations")),
    output:
        directory("results/alignments/<cell>"),
    pathvars:
        step="align",
        cell="{model}-layer{layer}-{method}-k{k}-{key}",
    message:
        "Aligning {wildcards.model}, layer {wildcards.layer}: {wildcards.method}"


use rule job as profile with:
    input:
        unpack(study.reads("clustering", "dendrogram", "activations")),
    output:
        directory("results/profiles/<cell>"),
    pathvars:
        step="profile",
        cell="{model}-layer{layer}-{method}-k{k}-{key}",
    message:
        "Describing {wildcards.model}, layer {wildcards.layer}: {wildcards.method}"


use rule job as promote with:
    input:
        unpack(study.reads("profile", "clustering")),
    output:
        directory("results/scores/promoted/<cell>"),
    pathvars:
        step="promote",
        cell="{model}-{key}",
    message:
        "Finding the tokens that the concepts of {wildcards.model} promote"


use rule job as score with:
    input:
        unpack(
            study.reads(
                "profile", "clustering", "activations", "words", "model", "index", "alignment"
            )
        ),
    output:
        multiext("results/scores/concepts/<cell>", ".json", ".parquet"),
    pathvars:
        step="score",
        cell="{model}-layer{layer}-{method}-k{k}-{key}",
    message:
        "Scoring {wildcards.model}, layer {wildcards.layer}: {wildcards.method}"


use rule job as write_descriptions with:
    input:
        unpack(study.reads("profile", "clustering", "words", "promoted")),
    output:
        "results/descriptions/candidates/<cell>.json",
    pathvars:
        step="write_descriptions",
        cell="{model}-layer{layer}-{method}-k{k}-{key}",
    message:
        "Describing concepts of {wildcards.model}, layer {wildcards.layer}: {wildcards.method}"


use rule job as score_descriptions with:
    input:
        unpack(study.reads("candidates", "profile", "clustering", "words", "scores")),
    output:
        "results/descriptions/scores/<cell>.json",
    pathvars:
        step="score_descriptions",
        cell="{model}-layer{layer}-{method}-k{k}-{key}",
    message:
        "Testing descriptions of {wildcards.model}, layer {wildcards.layer}: {wildcards.method}"


use rule job as baselines with:
    input:
        unpack(study.reads("activations", "words", "word_probe_scores")),
    output:
        "results/scores/baselines/<cell>.json",
    pathvars:
        step="baselines",
        cell="{model}-layer{layer}-{key}",
    message:
        "Scoring {wildcards.model}, layer {wildcards.layer}: baselines"


use rule job as loss with:
    input:
        unpack(study.reads("profile", "clustering", "activations", "words")),
    output:
        "results/scores/losses/<cell>.json",
    pathvars:
        step="loss",
        cell="{model}-{key}",
    message:
        "Rebuilding the states of {wildcards.model}"


use rule job as reliance with:
    input:
        unpack(study.reads("profile", "clustering", "probe", "texts", "features")),
    output:
        "results/probes/reliance/<cell>.json",
    pathvars:
        step="reliance",
        cell="{model}-layer{layer}-{method}-k{k}-{key}",
    message:
        "Finding what probes rely on in {wildcards.model}, layer {wildcards.layer}"
