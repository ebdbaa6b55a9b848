apiVersion: v2
name: reins-delegate
description: Connects a private network to a Reins operator
version: 0.1.0
appVersion: 0.1.0
annotations: {licenses: Apache-2.0}
