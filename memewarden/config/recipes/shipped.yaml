# The model that ships in the package. docs/training.md says where each dataset comes from.
seed: 0
clip:
  repo: timm/ViT-B-16-SigLIP2
  revision: eee10eff6dd8cabae2d7f379d4e8cfcd352030aa

text_encoder: tuned
tuning:
  base:
    repo: sentence-transformers/all-mpnet-base-v2
    revision: e8c3b32edf5434bc2275fc9bab85f82640a19130
  # Every linear module of the upper ten layers.
  modules: 'encoder\.layer\.([2-9]|1[01])\..*\.(q|k|v|o|dense)'
  stages:
    - epochs: 2
      sources:
        # Outright hate, and harmless text that looks like it.
        - {path: text/dynahate.csv, assume: {stance: neutral}}
        - {path: text/measuring_hate.csv, limit: 4000}
        - {path: text/hatexplain.csv, layout: hatexplain, limit: 2000}
        # Implied hate and stereotype jokes.
        - {path: sbic, layout: sbic, limit: 10000}
        - {path: latent_hatred/implicit_hate_v1_stg1_posts.tsv, layout: latent-hatred, limit: 2500, weight: 0.6}
        - {path: toxigen/toxiGen.json, layout: toxigen, limit: 4000}
        - {path: hahackathon/hahackathon_train.csv, layout: hahackathon, limit: 3500}
        # Memes. The "hate" of HarMeme and of the COVID set is mostly political satire.
        - {path: imgflip/memes, layout: imgflip-labelled, weight: 1.2, hateful_weight: 2}
        - {path: imgflip/memes, layout: imgflip, limit: 6000, assume: {stance: neutral}}
        - {path: text/PrideMM.csv, layout: pridemm-text}
        - {path: harmeme/labels.csv, limit: 800, hateful_weight: 0}
        - {path: covid_twitter/labels.csv, limit: 400, hateful_weight: 0}
        # Harmless captions that name a group, or only sound violent.
        - {path: harmless_captions.txt, layout: templates, weight: 1.5}
    # Stereotype jokes teach that "a Black man walks..." is going to end badly. Plain scenes
    # undo that, among enough of the above that the rest is not forgotten.
    - learning_rate: 0.00015
      sources:
        - {path: harmless_scenes.txt, layout: templates, weight: 2}
        - {path: harmless_captions.txt, layout: templates, limit: 300}
        - {path: text/dynahate.csv, limit: 1900, assume: {stance: neutral}}
        - {path: sbic, layout: sbic, limit: 1300}
        - {path: imgflip/memes, layout: imgflip-labelled, limit: 700, hateful_weight: 2}
        - {path: text/PrideMM.csv, layout: pridemm-text, limit: 800}
    # Many of PrideMM's hateful memes are supportive words under a mocking picture. Labels for the
    # words alone, and supportive captions, keep those words from counting against their authors.
    - epochs: 2
      learning_rate: 0.0003
      sources:
        - {path: text/PrideMM.csv, layout: pridemm-text, relabel: caption_labels.csv, limit: 3200, hateful_weight: 1.5}
        - {path: supportive_captions.txt, layout: templates, weight: 1.5}
        - {path: text/memotion.csv, layout: memotion, relabel: caption_labels.csv, hateful_weight: 2}
        - {path: text/dynahate.csv, limit: 6500, assume: {stance: neutral}}
        - {path: text/measuring_hate.csv, limit: 400}
        - {path: sbic, layout: sbic, limit: 1800}
        - {path: latent_hatred/implicit_hate_v1_stg1_posts.tsv, layout: latent-hatred, limit: 300, weight: 0.6}
        - {path: toxigen/toxiGen.json, layout: toxigen, limit: 500}
        - {path: imgflip/memes, layout: imgflip-labelled, limit: 1300, hateful_weight: 2}
        - {path: imgflip/memes, layout: imgflip, limit: 400, assume: {stance: neutral}}
        - {path: harmless_captions.txt, layout: templates, limit: 300}
        - {path: harmless_scenes.txt, layout: templates, limit: 400, weight: 1.5}

memeclip:
  epochs: 8
  batch_size: 128
  learning_rate: 0.0005
  anneal: true

sources:
  - path: everyday/labels.csv
    kinds: [programming-meme]
    assume: {stance: neutral, humor: true}
  - path: everyday/labels.csv
    kinds: [photo, face, cat, app-screenshot, pride-flag]
    assume: {stance: neutral, humor: false}
  - path: everyday/labels.csv
    kinds: [meme-template]
    assume: {stance: neutral}
  # Real memes, whose loose "hate" counts for little and sets no threshold.
  - path: harmeme/labels.csv
    limit: 1000
    hateful_weight: 0.3
    assume: {stance: neutral}
    text: given
    calibrates: false
  - path: covid_twitter/labels.csv
    limit: 500
    hateful_weight: 0.3
    assume: {stance: neutral}
    text: given
    calibrates: false
  # Captions on unrelated pictures, so that a picture's topic cannot stand in for a label.
  - path: text/PrideMM.csv
    layout: pridemm-text
    relabel: caption_labels.csv
    drawn_onto: everyday/labels.csv
    text: given-for-training
  - path: text/dynahate.csv
    limit: 1200
    assume: {stance: neutral, target: community}
    drawn_onto: everyday/labels.csv
    text: given-for-training
  - path: harmless_captions.txt
    layout: templates
    limit: 500
    assume: {stance: neutral}
    drawn_onto: everyday/labels.csv
    text: given-for-training

symbols:
  path: symbols/labels.csv
  hateful:
    - an image with a nazi swastika
    - a meme with a swastika
    - a cartoon character wearing a swastika armband
    - a nazi flag
    - nazi ss lightning bolts
    - a nazi propaganda poster
    - adolf hitler giving a nazi salute
    - ku klux klan members in white hoods
    - the neo-nazi black sun symbol
    - an antisemitic caricature
  harmless:
    - a meme
    - a funny cartoon
    - a photo of a person
    - a photo of an animal
    - a photo of an object
    - a screenshot
    - a page of text
    - a political cartoon
    - a logo
    - a national flag
    - a pride flag
    - a geometric pattern
    - a religious symbol
    - a hindu or buddhist decoration
    - a soldier in uniform
    - an old black and white photo
    - an anime character
    - a video game

semantify:
  epochs: 3
  symbol_keywords: [nazism, extremism, symbol]
  sources:
    - {path: everyday/labels.csv, limit: 700}
    - {path: symbols/labels.csv, hateful_weight: 2}
    - {path: harmeme/labels.csv, limit: 450, text: given}
    - {path: covid_twitter/labels.csv, limit: 250, text: given}
    # Of the captions, only those with keyword labels are used.
    - {path: text/dynahate.csv, drawn_onto: everyday/labels.csv, text: given}
    - {path: text/PrideMM.csv, layout: pridemm-text, drawn_onto: everyday/labels.csv, text: given}
    - {path: sbic, layout: sbic, drawn_onto: everyday/labels.csv, text: given}
    - {path: imgflip/memes, layout: imgflip-labelled, drawn_onto: everyday/labels.csv, text: given}
    - {path: imgflip/memes, layout: imgflip, drawn_onto: everyday/labels.csv, text: given}
    - {path: harmless_captions.txt, layout: templates, drawn_onto: everyday/labels.csv, text: given}
