title: genmetrics
author: The genmetrics contributors
copyright: "2026"
only_build_toc_files: true
exclude_patterns: [_build, ".*", data, genmetrics, tests, results, "**.ipynb_checkpoints"]
bibtex_bibfiles: [book/references.bib]

execute:
  execute_notebooks: "off"  # book/extensions/run_notebooks.py runs them through papermill

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath]

sphinx:
  extra_extensions: [sphinx.ext.autodoc]
  local_extensions:
    run_notebooks: book/extensions
  config:
    # To build every chapter on your own runs, name a study, a folder of results, or a list of them.
    genmetrics_study: null

    autodoc_typehints: none
    default_role: code
    bibtex_reference_style: author_year
    html_static_path: [book/static]
    html_css_files: [book.css]
    mathjax_path: tex-svg-full.js
    myst_heading_anchors: 3
    numfig_format: {figure: Figure %s}
    nb_code_prompt_show: Show code
    nb_code_prompt_hide: Hide code
    html_theme_options:
      navbar_persistent: []
      home_page_in_toc: true
      use_download_button: false
      launch_buttons: {}
