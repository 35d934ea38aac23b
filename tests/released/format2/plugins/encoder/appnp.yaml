_target_: appnp.Appnp
hidden: 128
