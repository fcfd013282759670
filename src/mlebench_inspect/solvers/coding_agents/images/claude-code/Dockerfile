ARG BASE_IMAGE

# Anthropic's npm package holds one program. Node only says where the registry is; npm itself is over 300 packages.
FROM debian:bookworm-slim AS download
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl node-registry-url nodejs
ARG VERSION=2.1.358
ARG X64=sha512-hJzq7K+oWwLZAe6VlpCAvk2WE3ZQKybzSveBE3a+9VD5ICQHkoc+J5wu1aiabJuTafMImHES9i9CQYI6LfF1KA==
ARG ARM64=sha512-Ygp6cwBQruDgABJMGuNqU9vzBke06TY2XnS6TWr+7LgQfiKSBwqrrTFmKCICdVQRZIw1+Z8OToxAMqvUq+caEg==
RUN case $(uname -m) in aarch64) arch=arm64 hash=$ARM64 ;; *) arch=x64 hash=$X64 ;; esac \
    && registry=$(node -e 'import("/usr/share/nodejs/registry-url/index.js").then(url => console.log(url.default()))') \
    && name=claude-code-linux-$arch \
    && curl -fsSL --retry 5 -o package.tgz "$registry@anthropic-ai/$name/-/$name-$VERSION.tgz" \
    && test "sha512-$(openssl dgst -sha512 -binary package.tgz | base64 -w0)" = "$hash" \
    && tar -xzf package.tgz --no-same-owner

FROM ${BASE_IMAGE}
COPY --from=download /package/claude /usr/local/bin/claude
# A hook that lets the solver turn back an early stop without a restart, which would end the agent's jobs.
COPY managed-settings.json /etc/claude-code/
RUN chmod -R a+rX /etc/claude-code
