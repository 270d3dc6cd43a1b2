# From the top of the project: docker build -f cloud/Dockerfile -t holdfast-cloud .
ARG BASE=node:24-bookworm-slim

FROM ${BASE} AS build
WORKDIR /app
COPY package.json package-lock.json ./
# Only the gateway's native modules have install scripts that matter, so no compiler is needed.
RUN npm ci --ignore-scripts
COPY . .
RUN npm run prepare \
    && npm prune --omit=dev --ignore-scripts \
    && rm -r node_modules/better-sqlite3 node_modules/serialport node_modules/@serialport node_modules/@electric-sql \
       node_modules/modbus-serial node_modules/read-excel-file \
       dist/gateway* dist/demo* bin/holdfast.js \
    && mkdir -p /image/cloud/platform/db /image/shared/profiles \
    && mv package.json LICENSE bin dist node_modules /image/ \
    && mv cloud/platform/db/migrations /image/cloud/platform/db/ \
    && mv shared/profiles/catalogue /image/shared/profiles/ \
    && mv cloud/container /image/cloud/ \
    && chmod -R a+rX /image \
    && chmod +x /image/bin/holdfast-cloud.js

FROM ${BASE}
COPY --from=build /image /app
RUN ln -s /app/bin/holdfast-cloud.js /usr/local/bin/holdfast-cloud
WORKDIR /app
# Beyond loopback, both ports speak TLS.
ENV NODE_ENV=production HOLDFAST_HOST=0.0.0.0 HOLDFAST_HTTP_PORT=8443
USER 1000:1000
EXPOSE 8883 8443
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["node", "/app/cloud/container/health-check.js"]
ENTRYPOINT ["holdfast-cloud"]
CMD ["serve"]
