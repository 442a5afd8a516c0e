use rule job as held_out_texts with:
    output:
        "results/index/held-out/<cell>.parquet",
    pathvars:
        step="held_out_texts",
        cell="{key}",
    message:
        "Noting the held-out texts"


use rule job as index_shard with:
    input:
        unpack(study.reads("model", "words", "held_out", "profile", "clustering")),
    output:
        directory("results/index/shards/<cell>"),
    pathvars:
        step="index_shard",
        cell="{model}-{rows,[0-9a-f]+}-{key}",
    message:
        "Indexing a shard with {wildcards.model}"


use rule job as merge_index with:
    input:
        unpack(study.reads("codes")),
    output:
        directory("results/index/merged/<cell>"),
    pathvars:
        step="merge_index",
        cell="{model}-layer{layer}-{method}-k{k}-{key}",
    message:
        "Merging the index of {wildcards.model}, layer {wildcards.layer}: {wildcards.method}"


use rule job as shard_tags with:
    input:
        unpack(study.reads("words", "held_out")),
    output:
        "results/index/tags/<cell>.parquet",
    pathvars:
        step="shard_tags",
        cell="{key}",
    message:
        "Reading the tags of a shard"


use rule job as align_index with:
    input:
        unpack(study.reads("clustering", "words", "activations", "index", "codes", "tags")),
    output:
        directory("results/index/alignments/<cell>"),
    pathvars:
        step="align_index",
        cell="{model}-layer{layer}-{method}-k{k}-{key}",
    message:
        "Aligning the index of {wildcards.model}, layer {wildcards.layer}: {wildcards.method}"
