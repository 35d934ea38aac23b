_target_: gasser.augmentations.none.NoAugmentation
# Accepted so that one sweep can span the group.
_ignored_: [drop, add, mask, refresh]
drop: 0.0
add: 0.0
mask: 0.0
refresh: 1
