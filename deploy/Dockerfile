# Build it in your project's folder:
#   docker build --file node_modules/holdfast/deploy/Dockerfile --tag holdfast .
ARG PULUMI_VERSION=3.279.0
FROM pulumi/pulumi-nodejs:${PULUMI_VERSION} AS pulumi

FROM mambaorg/micromamba:2 AS builders
RUN micromamba create --yes --prefix /tmp/builders --override-channels --channel conda-forge \
  kustomize=5 kubernetes-helm=4 go-sops=3

FROM node:24-bookworm-slim
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates git openssh-client tini \
  && rm -rf /var/lib/apt/lists/*
COPY --from=pulumi /pulumi/bin/pulumi /pulumi/bin/pulumi-language-nodejs /usr/local/bin/
COPY --from=builders /tmp/builders/bin/kustomize /tmp/builders/bin/helm /tmp/builders/bin/sops /usr/local/bin/

RUN install --directory --owner node /project
USER node
WORKDIR /project
ENV PULUMI_SKIP_UPDATE_CHECK=true

# A tarball of holdfast beside package.json comes along.
COPY --chown=node package.json package-lock.json *.tgz ./
RUN npm ci --omit=dev --no-audit --no-fund \
  && for plugin in kubernetes command gcp; do \
       pulumi plugin install resource "$plugin" "$(node --print "require('@pulumi/$plugin/package.json').version")" || exit 1; \
     done
COPY --chown=node Pulumi.yaml ./
COPY --chown=node stacks stacks
# Copy what holdfast:folders lists too, or serve with --git.

EXPOSE 7420
# Node does not reap the processes that a killed engine leaves.
ENTRYPOINT ["tini", "--", "node_modules/.bin/holdfast"]
CMD ["serve"]
