# A tag vX.Y.Z publishes the image, the charts and the binaries. The repository needs the variable REGISTRY, as
# HOST/PATH, and the secrets REGISTRY_USER and REGISTRY_PASSWORD.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  REGISTRY: ${{ vars.REGISTRY }}

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/test.yaml

  build:
    strategy:
      matrix:
        include:
        - {arch: amd64, runner: ubuntu-24.04}
        - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    env:
      ARCH: ${{ matrix.arch }}
    steps:
    - uses: actions/checkout@v5
      with: {persist-credentials: false}
    - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
    - name: Build the binaries and the image
      run: |
        version=${GITHUB_REF_NAME#v}
        cargo build --locked --release
        if [[ $(target/release/reins --version) != "reins $version" ]]; then
          echo "::error::The tag is not the version in Cargo.toml."
          exit 1
        fi
        make image BINARY=target/release/reins IMAGE="${REGISTRY:?}/reins:$version-$ARCH"
        mkdir -p out/files
        mv target/reins-image.tar "out/image-$ARCH.tar"
        tar -czf "out/files/reins-$version-linux-$ARCH.tar.gz" LICENSE -C target/release reins kubectl-reins
    - uses: actions/upload-artifact@v4
      with:
        name: ${{ matrix.arch }}
        path: out

  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
    - uses: actions/checkout@v5
      with: {persist-credentials: false}
    - uses: actions/download-artifact@v5
      with: {path: out, merge-multiple: true}
    - name: Log in
      env:
        REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
        REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
      run: |
        docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
        helm registry login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
    - name: Push the image
      run: |
        image=$REGISTRY/reins:${GITHUB_REF_NAME#v}
        for arch in amd64 arm64; do
          docker load --input "out/image-$arch.tar"
          docker push "$image-$arch"
        done
        docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
    - name: Push the charts
      run: |
        version=${GITHUB_REF_NAME#v}
        for chart in reins reins-delegate; do
          sed -i "s|^  repository: reins$|  repository: $REGISTRY/reins|" "charts/$chart/values.yaml"
          helm package "charts/$chart" --destination out/files
          helm push "out/files/$chart-$version.tgz" "oci://$REGISTRY/charts"
        done
        kubectl kustomize config | sed "s|image: reins:|image: $REGISTRY/reins:|" >out/files/install.yaml
    - name: Publish the release
      working-directory: out/files
      env:
        GH_TOKEN: ${{ github.token }}
      run: |
        sha256sum -- * >../SHA256SUMS
        gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./* ../SHA256SUMS
