ARG BASE_IMAGE

# OpenAI's npm package holds the program and its helpers. Node only says where the registry is; npm is over 300 packages.
FROM debian:bookworm-slim AS download
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl node-registry-url nodejs
ARG VERSION=0.177.3
ARG X64=sha512-l6avzBA53njl5CfebGNa2PN/sYb7QrNMgb598P9SRgpGmemNGVrt3IeW8Ov4ZCsZdMzkoZvl897mBzR+RjzRmg==
ARG ARM64=sha512-UKpOueFYuSQzb9g004tLHgrGbTTBSQ9NVU5AOLxI+urQkaXayKKrEUj5SJtnmdmm8ADSboSICNIT3EUplwoXPA==
RUN case $(uname -m) in aarch64) arch=arm64 hash=$ARM64 ;; *) arch=x64 hash=$X64 ;; esac \
    && registry=$(node -e 'import("/usr/share/nodejs/registry-url/index.js").then(url => console.log(url.default()))') \
    && curl -fsSL --retry 5 -o package.tgz "$registry@openai/codex/-/codex-$VERSION-linux-$arch.tgz" \
    && test "sha512-$(openssl dgst -sha512 -binary package.tgz | base64 -w0)" = "$hash" \
    && tar -xzf package.tgz --no-same-owner --exclude voice && mv package/vendor/* /codex

FROM ${BASE_IMAGE}
COPY --from=download /codex /opt/codex
# A hook that lets the solver turn back an early stop without a restart, which would end the agent's jobs.
COPY config.toml /etc/codex/
RUN chmod -R a+rX /etc/codex && ln -s /opt/codex/bin/codex /usr/local/bin/codex
