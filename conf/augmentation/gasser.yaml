_target_: gasser.augmentations.gasser.Gasser
band: ${default_band}  # low, middle, high, uniform, auto, or a list of indexes
size: null  # 200, or what fits a small graph; in a set, 64
skip: null  # 50, or what fits; in a set, a quarter of size; for band=low
share: 0.25  # in a set, size and skip shrink until the band is at most this share of a graph's spectrum
pivot: 0.7
drop: 0.3  # a rate is one number, or one for each view
add: 0.0
mask: 0.1
refresh: 1  # epochs between draws of the edges; 0: never again
pool: 5  # candidates for each added edge
reconstruction: exact  # exact (Eq. 4) or diagonal (Eq. 5)
weights: relative  # relative or paper
skip_trivial: true  # count eigenpairs from after eigenvalue 1; false counts as the paper does
search:
  # The space of GASSER's Section 6.1.4.
  size: [100, 200, 500]
  skip: [10, 50, 100]
  pivot: [0.5, 0.7, 0.9]
  drop: [0.0, 0.1, 0.2, 0.3, 0.4]
  add: [0.0, 0.1, 0.2, 0.3, 0.4]
  mask: [0.0, 0.1, 0.2, 0.3, 0.4]
