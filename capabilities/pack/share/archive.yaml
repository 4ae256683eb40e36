# The packaged profiles. The setting pack.profiles, else a repository's own share/archive.yaml,
# is laid over this file: profiles by id, other keys whole.
version: 1
default: context

# Only extensions that are never source text: other binaries are known by their content.
binary_extensions: [
  7z, a, aar, apk, avi, avif, bmp, bz2, class, deb, dll, dmg, doc, docx, dylib, eot, exe, flac,
  gif, gz, heic, icns, ico, iso, jar, jks, jpeg, jpg, keystore, mkv, mov, mp3, mp4, npy, npz, o,
  odt, ogg, onnx, otf, p12, parquet, pdf, pfx, png, ppt, pptx, psd, pyc, pyd, pyo, rar, rpm,
  safetensors, so, sqlite, sqlite3, tar, tgz, tif, tiff, ttf, war, wasm, wav, webm, webp, whl,
  woff, woff2, xls, xlsx, xz, zip, zst,
]

artifact_paths:
  - node_modules/
  - bower_components/
  - __pycache__/
  - .venv/
  - .tox/
  - .mypy_cache/
  - .pytest_cache/
  - .ruff_cache/
  - .next/
  - .gradle/
  - /dist/
  - /target/
  - "*.min.js"
  - "*.min.mjs"
  - "*.min.css"
  - "*.js.map"
  - "*.mjs.map"
  - "*.css.map"

profiles:
  - id: context
    title: Repository context
    summary: The sources, for a reader that takes many files.
    exclude:
      - "*.lock"
      - "*.lockfile"
      - .terraform.lock.hcl
      - Package.resolved
      - go.sum
      - go.work.sum
      - npm-shrinkwrap.json
      - package-lock.json
      - packages.lock.json
      - pnpm-lock.yaml
      - pylock.toml
    shards: {max_count: 100, max_tokens: 500000}

  - id: chatgpt
    extends: context
    summary: The sources, in few enough files to upload to ChatGPT.
    shards: {max_count: 20, max_tokens: 1000000}

  - id: claude
    extends: context
    summary: The sources, small enough for Claude to read whole in one chat.
    note: >-
      As reported second-hand in 2026: 20 files a chat, and about 200,000 tokens before it turns
      to retrieval. A quarter is kept free, since Claude counts tokens differently.
    shards: {max_count: 20, max_tokens: 150000, max_total_tokens: 150000}

  - id: gemini
    extends: context
    summary: The sources, small enough for one Gemini prompt.
    note: >-
      As reported second-hand in 2026: 10 files a prompt, and counts up to a fifth higher than
      ours. The total leaves that margin in a window of 1,000,000 tokens.
    shards: {max_count: 10, max_tokens: 400000, max_total_tokens: 800000}
