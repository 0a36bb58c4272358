# `make docs`. The pages stay flat in docs/, so that their links work on a git host too.
site_name: Cupola
site_dir: build/manual
use_directory_urls: false # so that it can be read from the disk
strict: true
hooks: [tools/manual/hook.py] # writes api/ and source/
extra_css: [code.css, manual.css]
not_in_nav: /source/

theme:
  name: readthedocs
  highlightjs: false # it would be fetched from the network
  navigation_depth: 2

markdown_extensions:
  - attr_list
  - codehilite: { guess_lang: false }
  - toc: { permalink: true }

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - index.md
  - Getting started:
      - installing.md
      - tutorial.md
      - moving.md
      - testing.md
      - troubleshooting.md
  - Core:
      - streams.md
      - memory.md
      - compiling.md
      - cache.md
      - arguments.md
      - views.md
      - graphs.md
      - sharing.md
      - threads.md
      - textures.md
      - hopper.md
      - system.md
      - checkpoint.md
  - Around core:
      - cpu-device.md
      - bindings.md
      - toolkit.md
      - dropin.md
      - cython.md
      - abi.md
  - Reference:
      - reference.md
      - api/core.md
      - api/core.utils.md
      - api/core.graph.md
      - api/core.texture.md
      - api/core.checkpoint.md
      - api/core.typing.md
      - api/core.system.md
      - api/core.system.typing.md
      - api/core.system.exceptions.md
      - api/results.md
      - api/pathfinder.md
      - api/dropin.md
      - api/bindings.checked.md
      - api/bindings.utils.md
      - api/commands.md
  - The project:
      - compatibility.md
      - performance.md
      - contributing.md
      - ci.md
      - architecture.md
      - generator.md
