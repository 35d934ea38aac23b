# @package _global_
presets:
  preset: "the authors, who use one setting for the citation graphs"
