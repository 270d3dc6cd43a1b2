// A device's charts and downloads, in real browsers on a real cloud.
import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { hasTools } from '../../scripts/rigs/processes.ts';
import { Quality } from '../../shared/records/quality.ts';
import { goTo, openPage, startBrowser, startFirefox } from '../support/browser.ts';
import { startTestCloud } from '../support/cloud.ts';
import { DAY, expire, HOUR, MINUTE, meter, T, times } from '../support/history.ts';
import { suiteScope, testScope } from '../support/scope.ts';

describe.skipIf(!hasTools('chromium', 'firefox-esr'))("a device's history", () => {
  const scope = suiteScope();
  let [cloud, browser, m] = [];
  beforeAll(async () => {
    [cloud, browser] = [await startTestCloud(scope), await startBrowser(scope)];
    const points = [
      { name: 'V', unit: 'V' },
      { name: 'T', unit: '°C' },
    ];
    m = await meter(cloud, points, { everyMs: MINUTE });
    const hole = { qualities: Uint8Array.of(0, Quality.not_available) };
    const hour = (startMs) =>
      times(60, (n) =>
        n >= 20 && n < 30 ? [startMs + n * MINUTE, [230, Number.NaN], hole] : [startMs + n * MINUTE, [230 + n, 20]],
      );
    await m.send([...hour(0), ...hour(DAY + 20 * HOUR)]);
    await expire(cloud);
  });
  const hashOf = (fromMs, toMs, variable) =>
    `#/devices/${m.id}?variable=${variable}&from=${new Date(T + fromMs).toISOString()}&to=${new Date(T + toMs).toISOString()}`;
  const keptHour = (variable) => hashOf(DAY + 20 * HOUR, DAY + 21 * HOUR, variable);
  async function open(hash, options) {
    const page = await openPage(browser, `${cloud.httpUrl}/#token=${cloud.tokens.admin}`, options);
    await page.getByRole('navigation', { name: 'Pages' }).waitFor();
    await goTo(page, hash);
    return page;
  }

  test('charts what it knows, names the holes, and says while it is out of date', async () => {
    const page = await open(keptHour('V,T,nope'));
    await page.getByText('This device has no variable nope').waitFor();
    await page.getByText('230 to 289 V').waitFor();
    await page.getByText('No value 10 min (T)').waitFor();

    const held = [];
    await page.route('**/series?*', (route) => held.push(route));
    await page.getByRole('button', { name: 'Zoom in' }).click();
    await page.getByRole('region', { name: 'History' }).getByRole('status').getByText('Loading…').waitFor();
    await expect.poll(() => held.length).toBeGreaterThan(0);
    await page.unroute('**/series?*');
    await page.getByText('230 to 274 V').waitFor();
  });

  test('a download is named by the local day, opens in Excel, and says what retention took', async () => {
    const page = await open(keptHour('T'));
    const save = () => page.getByRole('button', { name: 'Download CSV' }).click();
    const [download] = await Promise.all([page.waitForEvent('download'), save()]);
    expect(download.suggestedFilename()).toBe(`${m.id}-2026-03-12.csv`);
    expect(readFileSync(await download.path(), 'utf8')).toMatch(/^\ufeffgateway_id,.*\n.*,20,°C,good,/);
    await goTo(page, hashOf(0, HOUR, 'T'));
    await page.getByText('20 °C').last().waitFor();
    await save();
    await page.getByText(/No file was saved\. Retention has removed the single readings up to 10 Mar.*06:29:00/).waitFor();
    await goTo(page, hashOf(10 * MINUTE, HOUR, 'T'));
    await page.getByText('Those that reach beyond this range are not drawn').waitFor();
    await goTo(page, hashOf(0, 2 * DAY, 'T'));
    await page.getByText('No file was saved').waitFor({ state: 'detached' });
    await save();
    await page.getByText('The file is not complete').waitFor();
  });

  test('a finger dragged across a chart zooms', async () => {
    const page = await open(keptHour('V'), { viewport: { width: 390, height: 800 }, hasTouch: true, isMobile: true });
    await page.locator('.u-over').scrollIntoViewIfNeeded();
    const { x, y, width } = await page.locator('.u-over').boundingBox();
    const device = await page.context().newCDPSession(page);
    const touch = (type, share) =>
      device.send('Input.dispatchTouchEvent', { type, touchPoints: share ? [{ x: x + share * width, y: y + 40 }] : [] });
    await touch('touchStart', 0.25);
    for (const share of [0.35, 0.5, 0.75]) await touch('touchMove', share);
    await touch('touchEnd');
    const minutes = (name) => Math.round((Date.parse(new URLSearchParams(page.url()).get(name)) - T - DAY - 20 * HOUR) / MINUTE);
    await expect.poll(() => [minutes('from'), minutes('to')], { timeout: 30_000 }).toEqual([15, 45]);
  });

  test('Firefox draws the chart, and opens every page', async () => {
    const page = await (await startFirefox(testScope())).newPage();
    const faults = [];
    page.on('pageerror', (error) => faults.push(error));
    const text = () => page.evaluate(() => document.body.textContent);
    const shows = (words) => expect.poll(text, { timeout: 60_000 }).toMatch(words);
    await page.goto(`${cloud.httpUrl}/#token=${cloud.tokens.admin}`);
    await shows(m.gateway.id);
    await goTo(page, keptHour('V,T'));
    await shows(/230 to 289 V[\s\S]*No value 10 min \(T\)/);
    expect(await page.$$('.chart canvas')).toHaveLength(2);
    const tabs = await page.$$eval('nav[aria-label=Pages] a', (links) =>
      links.map(({ hash, firstChild }) => [hash, firstChild.textContent]),
    );
    expect(tabs.length).toBe(5);
    for (const [hash, title] of [[`#/gateways/${m.gateway.id}`, m.gateway.id], ...tabs]) {
      await goTo(page, hash);
      await expect.poll(() => page.title(), { timeout: 60_000 }).toMatch(new RegExp(title, 'i'));
      await page.waitForSelector('main .loaded');
    }
    expect(faults).toEqual([]);
  });
});
