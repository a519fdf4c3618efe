/**
 * A client for a gazeseg server. `npm run types` checks this file and writes gazeseg.d.ts from it.
 *
 * @typedef {{size: [number, number], counts: string}} RleMask  `size` is height, width.
 * @typedef {{x: number | null, y: number | null}} Point
 * @typedef {Point & {positive?: boolean}} Click
 * @typedef {{monitor_diagonal_in?: number, monitor_diagonal_cm?: number, distance_in?: number,
 *   distance_cm?: number, pixels_per_degree?: number, accuracy_deg?: number}} Viewing
 * @typedef {{units?: "pixels" | "normalized" | "height", origin?: "top-left" | "bottom-left" | "center",
 *   screen?: [number, number], image_rect?: [number, number, number, number]}} Frame
 * @typedef {Record<string, Blob[]>} Examples  For each name, pictures of it.
 * @typedef {{viewing?: Viewing, frame?: Frame, model?: string, categories?: string[], examples?: Examples,
 *   parts?: "face"[]}} Setup
 * @typedef {{id: string, width: number, height: number, file?: Blob}} UploadedImage
 * @typedef {{id: number, mask: RleMask, bbox: [number, number, number, number], area: number,
 *   score: number | null, clicked: boolean, name?: string | null, label?: string | null, label_confidence?: number,
 *   parent?: number}} Outline
 * @typedef {{start_ms: number, duration_ms: number, x: number, y: number}} Fixation
 * @typedef {Fixation & {object: number | null, name: string | null, image_id: string, part?: number}} SessionFixation
 * @typedef {{image_id: string, model: string, width: number, height: number, sigma_px: number, mask: RleMask,
 *   objects: (Outline & {fixations: number[], duration_ms: number})[], background_fixations: number[],
 *   ignored: Record<string, number>, assumed: Record<string, unknown>, drift_px: [number, number] | null,
 *   density?: {png: string}, class_map?: {png: string, classes: string[]}}} Segmentation
 * @typedef {Segmentation & {fixations: SessionFixation[], last_event: number}} Summary
 * @typedef {{samples?: (Point & {t_ms: number})[], fixations?: Fixation[], clicks?: Click[], object?: number,
 *   replace?: boolean, frame?: Frame, viewing?: Viewing, image_id?: string, stimulus?: string, aois?: object,
 *   flush?: boolean}} Message
 * @typedef {{object: number, name: string | null, t_ms: number, label?: string, parent?: number}} Look
 * @typedef {{n: number} & (
 *   | {type: "object", object: number, image_id: string} & Outline
 *   | {type: "fixation"} & SessionFixation
 *   | {type: "label", object: number, name: string | null, label: string | null, label_confidence: number}
 *   | {type: "enter" | "dwell"} & Look
 *   | {type: "leave", to: number | null, to_name: string | null} & Look
 *   | {type: "view", image_id: string, width: number, height: number, sigma_px: number}
 *   | {type: "error", code: string, message: string})} SessionEvent
 * @typedef {{frame?: number, clicks?: Click[], mask?: RleMask, id?: number, name?: string}} TrackPrompt
 * @typedef {{id: string, state: "waiting" | "running" | "done" | "failed", task: string | null, frames_done: number,
 *   frames: number, seconds_left: number | null}} Job
 * @typedef {{images: {width: number, height: number, times_ms: number[]}[],
 *   annotations: {aoi: number, name: string, track: [number, number, string][]}[]}} VideoAois
 * @typedef {"connected" | "reconnecting" | "ended" | "lost"} Status
 * @typedef {Setup & {dwell_ms?: number, detector?: "auto" | "velocity" | "dwell", aois?: object, stimulus?: string,
 *   only_aois?: boolean, detail?: "fast" | "fine"}} SessionOptions  `aois` are named targets, as a COCO file's content.
 * @typedef {{options: {image_id: string}, file?: Blob, examples?: Examples}} Origin  How a session was started.
 */
export type RleMask = {
    size: [number, number];
    counts: string;
};
export type Point = {
    x: number | null;
    y: number | null;
};
export type Click = Point & {
    positive?: boolean;
};
export type Viewing = {
    monitor_diagonal_in?: number;
    monitor_diagonal_cm?: number;
    distance_in?: number;
    distance_cm?: number;
    pixels_per_degree?: number;
    accuracy_deg?: number;
};
export type Frame = {
    units?: "pixels" | "normalized" | "height";
    origin?: "top-left" | "bottom-left" | "center";
    screen?: [number, number];
    image_rect?: [number, number, number, number];
};
export type Examples = Record<string, Blob[]>;
export type Setup = {
    viewing?: Viewing;
    frame?: Frame;
    model?: string;
    categories?: string[];
    examples?: Examples;
    parts?: "face"[];
};
export type UploadedImage = {
    id: string;
    width: number;
    height: number;
    file?: Blob;
};
export type Outline = {
    id: number;
    mask: RleMask;
    bbox: [number, number, number, number];
    area: number;
    score: number | null;
    clicked: boolean;
    name?: string | null;
    label?: string | null;
    label_confidence?: number;
    parent?: number;
};
export type Fixation = {
    start_ms: number;
    duration_ms: number;
    x: number;
    y: number;
};
export type SessionFixation = Fixation & {
    object: number | null;
    name: string | null;
    image_id: string;
    part?: number;
};
export type Segmentation = {
    image_id: string;
    model: string;
    width: number;
    height: number;
    sigma_px: number;
    mask: RleMask;
    objects: (Outline & {
        fixations: number[];
        duration_ms: number;
    })[];
    background_fixations: number[];
    ignored: Record<string, number>;
    assumed: Record<string, unknown>;
    drift_px: [number, number] | null;
    density?: {
        png: string;
    };
    class_map?: {
        png: string;
        classes: string[];
    };
};
export type Summary = Segmentation & {
    fixations: SessionFixation[];
    last_event: number;
};
export type Message = {
    samples?: (Point & {
        t_ms: number;
    })[];
    fixations?: Fixation[];
    clicks?: Click[];
    object?: number;
    replace?: boolean;
    frame?: Frame;
    viewing?: Viewing;
    image_id?: string;
    stimulus?: string;
    aois?: object;
    flush?: boolean;
};
export type Look = {
    object: number;
    name: string | null;
    t_ms: number;
    label?: string;
    parent?: number;
};
export type SessionEvent = {
    n: number;
} & (({
    type: "object";
    object: number;
    image_id: string;
} & Outline) | ({
    type: "fixation";
} & SessionFixation) | {
    type: "label";
    object: number;
    name: string | null;
    label: string | null;
    label_confidence: number;
} | ({
    type: "enter" | "dwell";
} & Look) | ({
    type: "leave";
    to: number | null;
    to_name: string | null;
} & Look) | {
    type: "view";
    image_id: string;
    width: number;
    height: number;
    sigma_px: number;
} | {
    type: "error";
    code: string;
    message: string;
});
export type TrackPrompt = {
    frame?: number;
    clicks?: Click[];
    mask?: RleMask;
    id?: number;
    name?: string;
};
export type Job = {
    id: string;
    state: "waiting" | "running" | "done" | "failed";
    task: string | null;
    frames_done: number;
    frames: number;
    seconds_left: number | null;
};
export type VideoAois = {
    images: {
        width: number;
        height: number;
        times_ms: number[];
    }[];
    annotations: {
        aoi: number;
        name: string;
        track: [number, number, string][];
    }[];
};
export type Status = "connected" | "reconnecting" | "ended" | "lost";
export type SessionOptions = Setup & {
    dwell_ms?: number;
    detector?: "auto" | "velocity" | "dwell";
    aois?: object;
    stimulus?: string;
    only_aois?: boolean;
    detail?: "fast" | "fine";
};
export type Origin = {
    options: {
        image_id: string;
    };
    file?: Blob;
    examples?: Examples;
};
export declare class GazesegError extends Error {
    code: string;
    status: number;
    retryAfterMs: number;
    /** @param {string} code @param {string} message @param {number} status 0 if there was no answer */
    constructor(code: string, message: string, status: number);
}
/** Objects' masks in every frame of a video. `json` is an AOI file's content. */
export declare class Tracking {
    json: VideoAois;
    width: number;
    height: number;
    timesMs: number[];
    /** @param {VideoAois} json */
    constructor(json: VideoAois);
    /** Of the objects that are in that frame, by their numbers. @param {number} frame @returns {Map<number, RleMask>} */
    masks(frame: number): Map<number, RleMask>;
}
export declare class Client {
    #private;
    url: string;
    apiKey: string;
    retryMs: number;
    /** @param {string} [url] @param {{apiKey?: string, retryMs?: number}} [options] */
    constructor(url?: string, { apiKey, retryMs }?: {
        apiKey?: string;
        retryMs?: number;
    });
    /** @returns {Promise<{default: string, provider: string | null, models: {name: string, description: string}[]}>} */
    models(): Promise<{
        default: string;
        provider: string | null;
        models: {
            name: string;
            description: string;
        }[];
    }>;
    /** @param {Blob} file @returns {Promise<UploadedImage>} */
    upload(file: Blob): Promise<UploadedImage>;
    /**
     * Gives each name's image ids. Pictures that the server has are not sent again.
     * @param {Examples} [examples] @returns {Promise<Record<string, string[]> | undefined>}
     */
    uploadExamples(examples?: Examples): Promise<Record<string, string[]> | undefined>;
    /** The file of an image that this client uploaded. @param {string} id @returns {Blob | undefined} */
    fileOf(id: string): Blob | undefined;
    /** Its name, unless it came under none or under several. @param {string} id */
    nameOf(id: string): string | undefined;
    /** The upright image, which any browser can show. @param {string} id @returns {Promise<Blob>} */
    picture(id: string): Promise<Blob>;
    /**
     * @param {UploadedImage} image
     * @param {Setup & {fixations?: (Point & {duration_ms?: number})[], clicks?: Click[], density?: boolean,
     *   class_map?: boolean, correct_drift?: boolean, detail?: "fast" | "fine"}} request
     * @returns {Promise<Segmentation>}
     */
    segment(image: UploadedImage, request: Setup & {
        fixations?: (Point & {
            duration_ms?: number;
        })[];
        clicks?: Click[];
        density?: boolean;
        class_map?: boolean;
        correct_drift?: boolean;
        detail?: "fast" | "fine";
    }): Promise<Segmentation>;
    /** @param {UploadedImage} image @param {SessionOptions} [options] */
    startSession(image: UploadedImage, options?: SessionOptions): Promise<Session>;
    /**
     * AOIs and their measures from a tracker's export. `options` are those of a study file.
     * @param {UploadedImage} image @param {File} recording @param {Record<string, unknown> & {examples?: Examples}} [options]
     * @param {"application/json" | "application/zip"} [accept] the tables, or the files that `gazeseg analyze` writes
     * @returns {Promise<Response>}
     */
    analyze(image: UploadedImage, recording: File, options?: Record<string, unknown> & {
        examples?: Examples;
    }, accept?: "application/json" | "application/zip"): Promise<Response>;
    /**
     * Follows objects through a video. `onProgress` gets the job's status now and then, and `signal` cancels it.
     * @param {Blob} video @param {TrackPrompt[]} objects
     * @param {{model?: string, detail?: "fast" | "fine", onProgress?: (job: Job) => void, signal?: AbortSignal}} [options]
     */
    track(video: Blob, objects: TrackPrompt[], { onProgress, signal, ...options }?: {
        model?: string;
        detail?: "fast" | "fine";
        onProgress?: (job: Job) => void;
        signal?: AbortSignal;
    }): Promise<Tracking>;
    /** @param {string} id */
    join(id: string): Session;
    /** @param {string} method @param {string} path @param {unknown} [body] @returns {Promise<any>} */
    json(method: string, path: string, body?: unknown): Promise<any>;
    /**
     * Tries again while the server is unreachable or overloaded.
     * @param {string} method @param {string} path @param {BodyInit} [body] @param {string} [accept]
     */
    fetch(method: string, path: string, body?: BodyInit, accept?: string): Promise<Response>;
    /**
     * Tries once.
     * @param {string} method @param {string} path @param {BodyInit} [body]
     * @param {{accept?: string, timeoutMs?: number}} [options]
     */
    attempt(method: string, path: string, body?: BodyInit, { accept, timeoutMs }?: {
        accept?: string;
        timeoutMs?: number;
    }): Promise<Response>;
}
export type Item = {
    values?: number[];
    message?: Message;
    file?: Blob;
    seq?: number;
    isReplayMark?: boolean;
    call?: {
        method: string;
        query?: string;
    };
    resolve?: (answer: any) => void;
    reject?: (error: unknown) => void;
};
/**
 * Loses and repeats nothing, through lost connections and restarts of the server.
 *
 * One loop does one step at a time, and every step can be repeated, so all failures are met in one place. A server
 * that has lost the session gets it again under its id, and then all of its messages. Those give the same events,
 * which are checked against the first ones and not passed on twice.
 */
export declare class Session {
    #private;
    id: string;
    link: string;
    /** @param {Client} client @param {string} id @param {Origin} [origin] */
    constructor(client: Client, id: string, origin?: Origin);
    /**
     * Calls `onEvent` once for every event numbered above `after`, whoever sent the gaze.
     * @param {(event: SessionEvent) => void} onEvent
     * @param {{after?: number, onStatus?: (status: Status) => void}} [options]
     */
    listen(onEvent: (event: SessionEvent) => void, { after, onStatus }?: {
        after?: number;
        onStatus?: (status: Status) => void;
    }): this;
    /** Raw gaze, with null where the eye was lost. @param {number} t_ms @param {number | null} x @param {number | null} y */
    addSample(t_ms: number, x: number | null, y: number | null): void;
    /** Does not wait. A refusal comes as an `error` event. @param {Message} message */
    send(message: Message): void;
    /** Gives the message's own events, and throws if it is refused. @param {Message} message @returns {Promise<SessionEvent[]>} */
    post(message: Message): Promise<SessionEvent[]>;
    /** Waits until the server has taken all that was sent, or the session is closed. */
    drain(): Promise<void>;
    /** @param {{density?: boolean}} [options] @returns {Promise<Summary>} */
    summary({ density }?: {
        density?: boolean;
    }): Promise<Summary>;
    /** @returns {Promise<Summary>} */
    end(): Promise<Summary>;
    /** Stops listening and sending. The session goes on. */
    close(): void;
}
/**
 * COCO's compressed run lengths as a byte per pixel, 0 or 1, row by row. With a size, it samples the mask at that.
 * @param {RleMask} mask @param {number} [width] @param {number} [height] @returns {Uint8Array}
 */
export declare function decodeMask({ size: [fullHeight, fullWidth], counts }: RleMask, width?: number, height?: number): Uint8Array;
/**
 * Where an <img> draws its picture, in viewport pixels. Border, padding, object-fit and object-position count.
 * @param {HTMLImageElement} element @returns {[number, number, number, number]} x, y, width and height
 */
export declare function imageRect(element: HTMLImageElement): [number, number, number, number];
/** The frame for gaze in viewport pixels, as WebGazer and the mouse give. Send it again after a scroll or resize.
 * @param {HTMLImageElement} element @returns {Frame} */
export declare function frameOf(element: HTMLImageElement): Frame;
/** A point of the viewport in the image's own pixels. @param {HTMLImageElement} element @param {number} x @param {number} y */
export declare function toImagePoint(element: HTMLImageElement, x: number, y: number): {
    x: number;
    y: number;
};
