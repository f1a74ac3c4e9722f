name: holdfast
description: Operators' manifests, run without the operators
runtime:
  name: nodejs
  options:
    typescript: false # Node runs the TypeScript itself.
    nodeargs: --import holdfast/lean # Optional. It makes the program start sooner.
main: stacks/index.ts
stackConfigDir: stacks
options:
  refresh: always # Otherwise plain `pulumi up` would not see, and so not repair, what was changed by hand.
