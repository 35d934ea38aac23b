_target_: cut_first.CutFirst
