package ingestgc.settings;

import ingestgc.input.PastedText;
import ingestgc.input.UsageException;
import ingestgc.run.RunOrigin;

/**
 * A valid value of a setting.
 *
 * @param place where it was given, such as a variable or a line of the file
 */
record Entry(Setting<?> setting, String text, String place) {
    /** Refuses a value that the setting does not take. */
    static Entry of(Setting<?> setting, String typed, String place) {
        String text = typed.strip();
        PastedText.requireDecoded(text, place);
        try {
            if (text.isEmpty()) {
                throw new IllegalArgumentException("the value is empty");
            }
            Object unused = setting.parse(text);
        } catch (IllegalArgumentException e) {
            // A URL can hold a password.
            String value = text.isEmpty() || setting.isSecret() ? "" : " \"" + RunOrigin.shortened(text) + "\"";
            throw new UsageException("bad " + setting.name() + value + " (" + place + "): " + e.getMessage());
        }
        return new Entry(setting, text, place);
    }

    /** The value once a stronger source has given one too. */
    Entry overriddenBy(Entry stronger) {
        return setting.isExclusion()
                ? new Entry(setting, text + "," + stronger.text, place + " with " + stronger.place)
                : stronger;
    }

    /** Returns this value as an argument of {@code settings set}, in quotes if a shell would need them. */
    String assignment() {
        String word = setting.name() + "=" + setting.asOneWord(text);
        return word.matches("[\\w=,.:/%-]+") ? word : "'" + word.replace("'", "'\\''") + "'";
    }
}
