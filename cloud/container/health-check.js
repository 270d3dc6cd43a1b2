// Succeeds when the server in this container is ready to store readings.
const scheme = process.env.HOLDFAST_TLS === 'mqtt-only' ? 'http' : 'https';
const { get } = await import(`node:${scheme}`);

// The certificate may be for a public name. Nothing secret is sent, and nothing leaves the container.
get(`${scheme}://127.0.0.1:${process.env.HOLDFAST_HTTP_PORT}/readyz`, { rejectUnauthorized: false }, (response) => {
  process.exitCode = response.statusCode === 200 ? 0 : 1;
  response.pipe(process.stdout);
}).on('error', (error) => {
  console.log(error.message);
  process.exitCode = 1;
});
