import { execFileSync } from 'node:child_process';

export default function buildExecutables() {
  execFileSync('npm', ['run', '--silent', 'build'], { stdio: 'inherit' });
}
