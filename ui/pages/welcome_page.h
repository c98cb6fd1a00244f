#pragma once

#include <QWidget>

class QBoxLayout;

namespace ckptview::ui {

/// Shown while nothing is open.
class WelcomePage final : public QWidget {
    Q_OBJECT

public:
    WelcomePage();

    void setRecentFiles(const QStringList& paths);

Q_SIGNALS:
    /// By the name of the window's action.
    void commandRequested(const QString& name);
    void pathChosen(const QString& path);

private:
    QWidget* m_recentPanel;
    QBoxLayout* m_recent;
};

} // namespace ckptview::ui
