#pragma once

#include <QWidget>

class QListWidget;

namespace ckptview::ui {

/// Shown while nothing is open.
class WelcomePage final : public QWidget {
    Q_OBJECT

public:
    WelcomePage();
    void setRecentFiles(const QStringList& paths);

Q_SIGNALS:
    void openRequested();
    void folderRequested();
    void placeRequested();
    void sampleRequested();
    void pathChosen(const QString& path);

private:
    QWidget* m_recentPanel;
    QListWidget* m_recent;
};

} // namespace ckptview::ui
