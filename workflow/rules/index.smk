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
