# `make run` adds this to the example. It is apart because a plain `pip install` leaves Annoy out.

concepts:
  algorithms:                                  # a list replaces that of the earlier file
    - kmeans
    - {name: ward, clusters: [400]}
    # Leaders on Annoy's neighbours, as in the concept paper. It is slow, so it gets few words.
    - {name: annoy, method: leaders, backend: annoy, layers: [3], words: 2000, groups: 1000}
