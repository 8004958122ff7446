version: 2.1

jobs:
  test:
    docker:
      - image: python:3.11-bookworm
    resource_class: large
    steps:
      - checkout
      - run:
          command: .ci/run
          no_output_timeout: 20m
  image:
    machine:
      image: ubuntu-2404:current
    steps:
      - checkout
      - run: docker build --tag gliometry .
      - run:
          name: Run the demo read-only and offline
          command: |
            mkdir out
            docker run --rm --read-only --network none --tmpfs /tmp --user "$(id -u)" --volume "$PWD/out:/out" gliometry demo /out
            docker run --rm --read-only --network none --tmpfs /tmp --user "$(id -u)" --volume "$PWD/out:/out" gliometry \
              /out/bids /out participant --output-spaces MNI152NLin2009cAsym

workflows:
  build:
    jobs: [test, image]
