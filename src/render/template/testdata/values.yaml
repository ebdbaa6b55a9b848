name: web
replicas: 3
ratio: 0.25
enabled: true
disabled: false
blank: ""
nothing: null
ports: [80, 443]
words: [pear, apple, fig]
labels: {tier: front, app: web}
nested: {a: {b: {c: deep}}, list: [{x: 1, z: [1, [2, 3], {}, []]}, {x: 2}]}
greeting: "Hello {{ .Values.name }}"
script: "set -e\n\necho done\n"
order: {a10: 1, a2: 1, a02: 1, B: 1, _z: 1, "10": 1, "9": 1, a.b: 1, aB: 1, a-b: 1, a: 1, a100: 1, a19: 1, é: 1}
numbers: [1.5, 1500000.5, 0.00001, 12345678, 1.0, -7, 0644, 0x1F, 1_000, 1e3, 089, .5, +1, 0b11, 0o17, 1e30]
scalars: [yes, No, on, OFF, y, ~, 2024-01-02, 1:30, !!str 1, !!int "2", 1.2.3, 0x, "-", !!binary aGk=]
keys: {1: a, yes: b, 1.5: c, 0x10: d}
base: &base {a: 1, b: 2}
mergedFirst: {<<: *base, a: 9}
mergedLast: {a: 9, <<: *base}
mergedMany: {<<: [{a: 5}, *base]}
