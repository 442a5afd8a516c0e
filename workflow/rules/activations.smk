use rule job as corpus with:
    output:
        "results/corpora/<cell>.parquet",
    pathvars:
        step="corpus",
        cell="{key}",
    message:
        "Reading a corpus"


use rule job as tokens with:
    input:
        unpack(study.reads("words", "model")),
    output:
        "results/corpora/tokens/<cell>.parquet",
    pathvars:
        step="tokens",
        cell="{model}-{key}",
    message:
        "Splitting a corpus into the tokens of {wildcards.model}"


use rule job as tune with:
    input:
        unpack(study.reads("words")),
    output:
        directory("results/models/<cell>"),
    pathvars:
        step="tune",
        # The shared constraints do not reach into a path variable, and KEY.test.json is no key.
        cell="{model}-tuned-{key,[0-9a-f]+}",
    message:
        "Tuning {wildcards.model}"


use rule job as score_tagger with:
    input:
        unpack(study.reads("model", "words")),
    output:
        "results/models/<cell>.test.json",
    pathvars:
        step="score_tagger",
        cell="{model}-tuned-{key}",
    message:
        "Testing the tuned {wildcards.model}"


use rule job as untrained with:
    output:
        directory("results/models/<cell>"),
    pathvars:
        step="untrained",
        cell="{model}-untrained-{key}",
    message:
        "Drawing random weights for {wildcards.model}"


use rule job as extract with:
    input:
        unpack(study.reads("model", "words", "shards", "texts", "features")),
    output:
        directory("results/activations/{model}-{key}/layers-{layers}"),
    pathvars:
        step="extract",
        cell="{model}-{key}-layers-{layers}",
    message:
        "Extracting {wildcards.model}, layers {wildcards.layers}"


use rule job as extract_shard with:
    input:
        unpack(study.reads("model", "words", "texts", "features")),
    output:
        "results/activations/{model}-{key}/layers-{layers}.partial/parts-{parts}.parquet",
    pathvars:
        step="extract_shard",
        cell="{model}-{key}-layers-{layers}-parts-{parts}",
    message:
        "Extracting {wildcards.model}, layers {wildcards.layers}, parts {wildcards.parts}"


use rule job as probe_texts with:
    output:
        directory("results/features/texts/<cell>"),
    pathvars:
        step="probe_texts",
        cell="{model}-{key}",
    message:
        "Reading texts for {wildcards.model}"


use rule job as probe_states with:
    input:
        unpack(study.reads("texts", "words")),
    output:
        directory("results/features/states/{model}-{key}/layers-{layers}"),
    pathvars:
        step="probe_states",
        cell="{model}-{key}-layers-{layers}",
    message:
        "Extracting texts with {wildcards.model}, layers {wildcards.layers}"


use rule job as probe_window with:
    input:
        unpack(study.reads("texts")),
    output:
        directory("results/features/windows/<cell>.zarr"),
    pathvars:
        step="probe_window",
        cell="{model}-{key}",
    message:
        "Extracting windows with {wildcards.model}"


use rule job as probe_sentences with:
    input:
        unpack(study.reads("texts")),
    output:
        directory("results/features/sentences/<cell>.zarr"),
    pathvars:
        step="probe_sentences",
        cell="{model}-{key}",
    message:
        "Running the sentence encoder for {wildcards.model}"
