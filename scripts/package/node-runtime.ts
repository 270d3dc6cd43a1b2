// The Node that the .deb carries.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, UsageError } from '../../shared/errors.ts';

export const NODE_VERSION = '24.23.0';
export const OFFICIAL_RELEASES = 'https://nodejs.org/dist';

/** By Debian's name: Node's name, and the machine number in an ELF header. */
export const ARCHITECTURES = { arm64: { node: 'arm64', elf: 183 }, amd64: { node: 'x64', elf: 62 } } as const;
export type Architecture = keyof typeof ARCHITECTURES;

const ELF_MACHINE_OFFSET = 18;
const DOWNLOAD_TIMEOUT_MS = 600_000;

async function download(url: string): Promise<Buffer> {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS) });
    if (!response.ok) throw new Error(`status ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  } catch (error) {
    throw new Error(`Cannot download ${url}: ${messageOf(error)}. Without a network, name an archive with --runtime.`);
  }
}

/** The release archive, checked against the release's list of checksums. */
export async function downloadRuntime(architecture: Architecture, releasesUrl: string): Promise<Buffer> {
  const folder = `${releasesUrl}/v${NODE_VERSION}`;
  const name = `node-v${NODE_VERSION}-linux-${ARCHITECTURES[architecture].node}.tar.gz`;
  const [sums, archive] = await Promise.all([download(`${folder}/SHASUMS256.txt`), download(`${folder}/${name}`)]);
  const line = `${createHash('sha256').update(archive).digest('hex')}  ${name}`;
  if (!sums.toString().split('\n').includes(line)) throw new Error(`${folder}/${name} does not match its checksum. Try again.`);
  return archive;
}

/** Unpacks a release archive, and makes sure that it can run the package. */
export function unpackRuntime(archive: Buffer, architecture: Architecture, folder: string): void {
  mkdirSync(folder, { recursive: true });
  let machine: number;
  let header: string;
  try {
    execFileSync('tar', ['-xz', '--strip-components=1', '--no-same-owner', '-C', folder], { input: archive, stdio: 'pipe' });
    machine = readFileSync(join(folder, 'bin/node')).readUInt16LE(ELF_MACHINE_OFFSET);
    header = readFileSync(join(folder, 'include/node/node_version.h'), 'utf8');
  } catch (error) {
    throw new UsageError(`The runtime is not a .tar.gz of a Node release: ${messageOf(error)}`);
  }
  if (machine !== ARCHITECTURES[architecture].elf) throw new UsageError(`The runtime is not for ${architecture}. Check --arch.`);
  const major = Number(/NODE_MAJOR_VERSION (\d+)/.exec(header)?.[1]);
  if (!(major >= 22)) throw new UsageError(`The runtime is Node ${major}, and the .deb needs 22 or later.`);
}
