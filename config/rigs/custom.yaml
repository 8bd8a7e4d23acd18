# What a rig of `kind: custom` has unless its file says otherwise. It brings its own links and joints.
format: 1
kind: custom
baud: 1000000
table_height_m: none
falls_when_limp: true
parking: fold
family: generic
